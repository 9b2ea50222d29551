"""What the rules that give a workload its launches, its plan and its traces ask of a study."""

from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import hash_value, source_hash
from warpmill._core.tools import find_nvbit_core
from warpmill.jobs.rules import Wildcards, input_functions
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.requests import (
    BuildRequest,
    ImportRequest,
    RecordingRequest,
    SampleRequest,
    TraceRequest,
    TracerRequest,
)
from warpmill.sampling import BASIC_BLOCKS, features_needed
from warpmill.study import paths
from warpmill.study.apps import files_below
from warpmill.study.apps.workloads import Workload
from warpmill.study.recordings import Manifest, matching_manifest
from warpmill.study.upkeep.backups import tell_what_is_forced
from warpmill.tracing.external import find_tracer


@input_functions
class CaptureInputs:
    def __init__(self, study: Workflow) -> None:
        self._study = study
        self._tracer = cache(partial(find_tracer, tools=study.config.tools))

    def tracer_request(self, _: Wildcards) -> str:
        core = find_nvbit_core(Path(self._study.config.tools.nvbit or ""))
        nvbit = self._study.file_hashes.of(core / "libnvbit.a")
        request = TracerRequest(
            nvbit=nvbit, source=source_hash("tracing/nvbit", "tracing/build.py")
        )
        return self._study.request(paths.TOOLS, "tracer", request)

    def build_request(self, wildcards: Wildcards) -> str:
        app = self._study.app(wildcards.app)
        request = BuildRequest(
            folder=app.folder,
            sources=[path.relative_to(app.folder) for path in app.sources()],
            data=dict(app.data),
            build=app.build,
            environment=dict(app.environment) if app.build else {},
            parts=self._study.build_parts(app.name),
            directory=app.directory,
        )
        return self._study.request(Path(paths.BUILD.format(app=app.name)).parent, "build", request)

    def build(self, wildcards: Wildcards) -> str:
        return paths.BUILD.format(app=self._study.traced(wildcards).app.name)

    def program_request(self, wildcards: Wildcards) -> str:
        workload = self._study.traced(wildcards)
        assert workload.program
        if self._study.snakemake:
            tell_what_is_forced(self._study.snakemake)
        return self._study.request_of(workload, "program", workload.program)

    def recording_request(self, wildcards: Wildcards) -> str:
        workload = self._study.traced(wildcards)
        request = _recording(workload, matching_manifest(workload))
        return self._study.request_of(workload, "recording", request)

    def import_request(self, wildcards: Wildcards) -> str:
        workload = self._study.traced(wildcards)
        traces, profile = workload.app.traces, workload.app.profile
        assert traces
        files = [*files_below(traces), *filter(None, [profile])]
        request = ImportRequest(
            traces=traces,
            profile=profile,
            hash=hash_value({str(path): self._study.file_hashes.of(path) for path in files}),
        )
        return self._study.request_of(workload, "import", request)

    def sample_request(self, wildcards: Wildcards) -> str:
        workload = self._study.traced(wildcards)
        recording = None
        if workload.program and not self._study.is_live:
            manifest = matching_manifest(workload)
            if not manifest.has_region(workload.region):
                recording = _recording(workload, manifest)
        request = SampleRequest(
            recording=recording,
            settings=workload.sampling,
            region=dict(workload.region),
            source=source_hash("sampling"),
        )
        return self._study.request_of(workload, "sample", request)

    def features(self, wildcards: Wildcards) -> list[str]:
        workload = self._study.traced(wildcards)
        method = workload.sampling.method
        needed = features_needed(method)
        if needed and workload.app.traces:
            raise WarpmillError(f"{workload.app.file}: {method} needs to run the program")
        pattern = paths.BASIC_BLOCKS if BASIC_BLOCKS in needed else paths.COUNTERS
        return [pattern.format(workload=workload.name)] if needed else []

    def trace_request(self, wildcards: Wildcards) -> str:
        workload = self._study.traced(wildcards)
        request = TraceRequest(
            workload_hash=workload.hash,
            block_limit=workload.block_limit,
            allow_partial=self._study.config.allow_partial,
        )
        return self._study.request_of(workload, "trace", request)

    def external_request(self, wildcards: Wildcards) -> str:
        workload, tracer = self._study.traced(wildcards), self._tracer(wildcards.tracer)
        hash_of = self._study.file_hashes.of
        hashes = {f"{role}_hash": hash_of(path) for role, path in tracer.programs.items()}
        identity = {"name": wildcards.tracer, "selector": tracer.selector, **hashes}
        request = TraceRequest(
            workload_hash=workload.hash,
            tracer=identity,
            allow_partial=self._study.config.allow_partial,
        )
        return self._study.request_of(workload, f"trace-{wildcards.tracer}", request)

    def convertible_traces(self, wildcards: Wildcards) -> str:
        tracer = self._study.convertible_tracer(wildcards.workload)
        return paths.EXTERNAL_TRACES.format(workload=wildcards.workload, tracer=tracer)


def _recording(workload: Workload, manifest: Manifest) -> RecordingRequest:
    digest = hash_value(asdict(manifest))
    return RecordingRequest(workload=workload.name, folder=workload.recording, hash=digest)
