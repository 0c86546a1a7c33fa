"""The filter in datatrove, with a task for each core."""

import os
import sys

from benchmarks.documents import LEAST_LENGTH


def long_enough(document) -> bool:
    return len(document.text) >= LEAST_LENGTH


def main(_job: str, source: str, output: str) -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"  # read on import
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.filters import LambdaFilter
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    pipeline = [
        JsonlReader(source, compression="zstd", add_file_path=False),
        LambdaFilter(long_enough),
        JsonlWriter(output, compression="zstd"),
    ]
    tasks = os.process_cpu_count()
    LocalPipelineExecutor(pipeline, tasks, logging_dir="logs", start_method="fork").run()


if __name__ == "__main__":
    main(*sys.argv[1:])
