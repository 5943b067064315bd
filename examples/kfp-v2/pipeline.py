"""A KFP v2 pipeline whose scratch volume goes with the run and whose model stays.

With kfp 2 and kfp-kubernetes, `python pipeline.py pipeline.yaml` compiles it.
CreatePVC asks for the storage class "standard" unless it is given a storage_class_name.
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
    # A name that ends in -keep is kept. CreatePVC(annotations=...) would do too,
    # but it crashes KFP before 2.17.0.
    model = kubernetes.CreatePVC(
        pvc_name_suffix="-model-keep",
        access_modes=["ReadWriteOnce"],
        size="2Gi",
    )
    task = train()
    # Before KFP 2.15.0 the cache ignores mounts, and would leave the new volumes empty.
    task.set_caching_options(False)
    kubernetes.mount_pvc(task, pvc_name=scratch.outputs["name"], mount_path="/scratch")
    kubernetes.mount_pvc(task, pvc_name=model.outputs["name"], mount_path="/model")


if __name__ == "__main__":
    compiler.Compiler().compile(pipeline, sys.argv[1])
