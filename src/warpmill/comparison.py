"""One workload on several GPUs, all judged on the same launches."""

from pathlib import Path

from warpmill.errors import WarpmillError
from warpmill.files import read_json
from warpmill.sampling import Plan
from warpmill.simulation import Simulation
from warpmill.study.config import Config


class Comparison:
    def __init__(self, request: Path, site: Config) -> None:
        files = read_json(request)
        self.launches_file, self.shared_file = Path(files["launches"]), Path(files["shared"])
        self.simulations = {
            gpu: Simulation(Path(run["request"]), Path(files["plan"]), Path(run["traces"]), site)
            for gpu, run in files["gpus"].items()
        }

    def shared_plan(self) -> Plan:
        """Every traced launch, less those that gave no result on some GPU.

        A change to the hardware often matters to a few kernels, which a first round may miss.
        """
        plans, failed = [], set()
        for name, simulation in self.simulations.items():
            plan = simulation.final_plan()
            if stopped := simulation.stopped(plan.launches):
                raise WarpmillError(
                    f"{self.shared_file.parent}: a limit stopped the run on {name} in launch "
                    f"{stopped[0]}, so it cannot be compared; take the limit off, or set a region"
                )
            plans.append(plan)
            failed |= {*plan.failed, *simulation.failed(plan.launches)}
        return plans[0].extended(len(plans[0].traced)).without(failed)


def read_plan(path: Path) -> Plan:
    return Plan.from_json(read_json(path), path)
