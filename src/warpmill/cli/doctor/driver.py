"""A program that asks the CUDA driver about itself, since a broken driver can hang or crash.

It needs neither a toolkit nor nvidia-smi, which containers often lack.
"""

import ctypes

# Of CUdevice_attribute.
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


def describe() -> str:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(cuda, function)(*arguments):
            name = ctypes.c_char_p()
            cuda.cuGetErrorName(status, ctypes.byref(name))
            raise OSError(f"{function} gave {name.value.decode() if name.value else status}")

    def number(function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        call(function, ctypes.byref(result), *arguments)
        return result.value

    def gpu(device: int) -> str:
        name = ctypes.create_string_buffer(256)
        call("cuDeviceGetName", name, len(name), device)
        major = number("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
        minor = number("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
        return f"{name.value.decode()} (sm_{major}{minor})"

    call("cuInit", 0)
    major, rest = divmod(number("cuDriverGetVersion"), 1000)
    gpus = [gpu(number("cuDeviceGet", each)) for each in range(number("cuDeviceGetCount"))]
    counted = (f"{gpus.count(each)} x {each}" for each in dict.fromkeys(gpus))
    return f"for CUDA {major}.{rest // 10}, with {', '.join(counted)}"


if __name__ == "__main__":
    try:
        print(describe())
    except OSError as error:
        print(error)
