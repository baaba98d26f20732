"""`scenemill download`."""

from scenemill.cli.options import Overrides, RecipePath
from scenemill.cli.output import format_value


def download(recipe: RecipePath, overrides: Overrides = None) -> None:
    """Fetch a recipe's pretrained weights into HF_HOME, for nodes with no network."""
    from scenemill.featurize.vocabulary.text_model import fetch_text_model
    from scenemill.pipelines.graph import stages_for
    from scenemill.recipe import load_recipe
    from scenemill.train.detector.pretrained import fetch_weights
    from scenemill.train.detector.start import open_start

    settings = load_recipe(recipe, overrides or ())
    stages = {stage.name for stage in stages_for(settings)}
    fetched = []
    if "detector" in stages and settings.detector.ready:
        from scenemill.pipelines.stages import ready

        ready.check(settings)
        fetched.append(f"detector: {settings.detector.ready.name}")
    elif "detector" in stages and settings.detector.start_from:
        fetched.append(f"detector: {format_value(open_start(settings.detector))}")
    elif "detector" in stages and (file := fetch_weights(settings.detector)):
        fetched.append(f"detector: {format_value(file)}")
    if "parser" in stages and (name := settings.parser.pretrained):
        from scenemill.parse.seq2graph.pretrained import Pretrained

        Pretrained.fetch(name, settings.parser.pretrained_layers)
        fetched.append(f"parser: {format_value(name)}")
    words = settings.reasoner.word_vectors
    if "reasoner" in stages and words.text_model and words.source == words.text_model:
        fetch_text_model(words.text_model)
        fetched.append(f"reasoner: {format_value(words.text_model)}")
    print("\n".join(fetched) or "This recipe needs no download.")
