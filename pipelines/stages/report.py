"""The report stage: one HTML page of all that the run has made."""

from scenemill.pipelines.analysis.report import write_report
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.job import Job
from scenemill.pipelines.run_folder import REPORT
from scenemill.store.dataset import Figures


def run(job: Job) -> Figures:
    """Leaves the page. It holds the stages' times, so its bytes differ from run to run."""
    trained = TrainedRun(job.folder, job.recipe, job.inputs)
    return write_report(trained, job.image_files, job.folder / REPORT)
