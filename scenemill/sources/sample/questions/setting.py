"""Questions on the whole image: its place, location and weather."""

from scenemill.sources.sample.catalog import PLACES, WEATHERS
from scenemill.sources.sample.questions.draft import Draft, article, in_any_order, word, yes_or_no
from scenemill.sources.sample.questions.phrases import Speaker, Step, categorized

_SCENE = Step("select", "scene")
_VALUES = {
    "location": tuple(PLACES),
    "place": PLACES["outdoors"] + PLACES["indoors"],
    "weather": WEATHERS,
}
_QUERIES = {
    "place": ("which place is it?", "what place is shown?", "where was this picture taken?"),
    "weather": ("how is the weather?", "what is the weather like?"),
}
_OPENINGS = {
    "location": ("is it", "was this photo taken"),
    "place": ("is this place", "is this a picture of"),
    "weather": ("is the weather", "is the day"),
}


def query_setting(speaker: Speaker) -> Draft:
    """How is the weather?"""
    setting = speaker.world.setting
    topic = speaker.pick([topic for topic in _QUERIES if topic in setting])
    text = word(speaker, _QUERIES[topic], None)
    program = Step("query", topic, (_SCENE,))
    return Draft(text, program, setting[topic], f"query global {topic}", topic, topic)


def verify_setting(speaker: Speaker, truth: bool) -> Draft:
    """Is it indoors?"""
    topic, value, wrong = _fact(speaker)
    asked = value if truth else wrong
    text = word(speaker, _OPENINGS[topic], None) + f" {_spoken(topic, asked)}?"
    program = categorized("verify", topic, asked, _SCENE)
    return Draft(text, program, yes_or_no(truth), f"verify global {topic}Verify", fact=topic)


def choose_setting(speaker: Speaker) -> Draft:
    """Is this place a beach or a field?"""
    topic, value, wrong = _fact(speaker)
    options = in_any_order(speaker, _spoken(topic, value), _spoken(topic, wrong))
    text = word(speaker, _OPENINGS[topic], None) + " {a} or {b}?".format_map(options)
    program = categorized("choose", topic, f"{value}|{wrong}", _SCENE)
    return Draft(text, program, value, f"choose global {topic}Choose", topic, topic)


def _fact(speaker: Speaker) -> tuple[str, str, str]:
    setting = speaker.world.setting
    # The location is asked as often indoors as outdoors, or one would be the better guess.
    topic = speaker.pick(("location", "place", "weather" if "weather" in setting else "place"))
    value = setting[topic]
    return topic, value, speaker.other_than(value, _VALUES[topic])


def _spoken(topic: str, value: str) -> str:
    return article(value) if topic == "place" else value
