"""A KFP v2 pipeline whose scratch volume goes with the run and whose model stays.

With kfp 2 and kfp-kubernetes, `python pipeline.py pipeline.yaml` compiles it.
"""

import sys

from kfp import compiler, dsl, kubernetes


@dsl.container_component
def train():
    return dsl.ContainerSpec(
        image="busybox",
        command=["sh", "-c", "date > /scratch/weights && cp /scratch/weights /model/"],
    )


@dsl.pipeline(name="train")
def pipeline():
    scratch = kubernetes.CreatePVC(
        pvc_name_suffix="-scratch",
        access_modes=["ReadWriteOnce"],
        size="50Gi",
    )
    model = kubernetes.CreatePVC(
        pvc_name_suffix="-model",
        access_modes=["ReadWriteOnce"],
        size="2Gi",
        annotations={"pvc-tether/policy": "keep"},
    )
    task = train()
    kubernetes.mount_pvc(task, pvc_name=scratch.outputs["name"], mount_path="/scratch")
    kubernetes.mount_pvc(task, pvc_name=model.outputs["name"], mount_path="/model")


if __name__ == "__main__":
    compiler.Compiler().compile(pipeline, sys.argv[1])
