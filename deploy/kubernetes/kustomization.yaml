apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, statefulset.yaml]
# Set this to where you have pushed the image.
images: [{name: tailrace, newName: tailrace, newTag: latest}]
# A change of the pipeline restarts the pod.
configMapGenerator: [{name: tailrace, files: [pipeline.yaml]}]
