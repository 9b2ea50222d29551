import subprocess
from pathlib import Path

from executions import check_tensor_copies

SOURCE = Path(__file__).parent / "apps" / "tensor_copies" / "tensor_copies.cu"


def test_a_tensor_map_is_read_as_the_card_reads_it(nvbit, tmp_path):
    program = tmp_path / "tensor_copies"
    subprocess.run(["nvcc", "-O3", "-arch=sm_90", "-o", program, SOURCE, "-ldl"], check=True)
    check_tensor_copies(subprocess.check_output([program], text=True).splitlines())
