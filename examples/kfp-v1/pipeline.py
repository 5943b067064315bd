"""A KFP v1 pipeline whose scratch volume goes with the run and whose model stays.

With kfp 1.8.22, `python pipeline.py pipeline.yaml` compiles it.
"""

import sys

from kfp import compiler, components, dsl

train_op = components.load_component_from_text("""
name: train
implementation:
  container:
    image: busybox
    command: [sh, -c, "date > /scratch/weights && cp /scratch/weights /model/"]
""")


@dsl.pipeline(name="training")
def pipeline(scratch_size: str = "50Gi"):
    scratch = dsl.VolumeOp(
        name="create-scratch",
        resource_name="scratch",
        size=scratch_size,
        modes=dsl.VOLUME_MODE_RWO,
    )
    model = dsl.VolumeOp(
        name="create-model",
        resource_name="model",
        size="2Gi",
        modes=dsl.VOLUME_MODE_RWO,
        annotations={"pvc-tether/policy": "keep"},
    )
    train_op().add_pvolumes({"/scratch": scratch.volume, "/model": model.volume})


if __name__ == "__main__":
    compiler.Compiler().compile(pipeline, sys.argv[1])
