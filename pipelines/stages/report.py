"""The report stage: one HTML page of all that the run has made."""

from scenemill.pipelines.analysis.report import write_report
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.run.folder import REPORT
from scenemill.pipelines.stages.context import StageContext
from scenemill.store.dataset import Figures


def run(context: StageContext) -> Figures:
    """Leaves the page. It holds the stages' times, so its bytes differ from run to run."""
    trained = TrainedRun(context.folder, context.recipe, context.inputs)
    return write_report(trained, context.image_files, context.folder / REPORT, context.run_name)
