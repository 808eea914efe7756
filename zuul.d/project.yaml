- project:
    check:
      jobs: &jobs
        - k8s-containerized-driver-unit
        - k8s-containerized-driver-pep8
        - k8s-containerized-driver-docs
        - k8s-containerized-driver-images
        - k8s-containerized-driver-upstream-images
        - k8s-containerized-driver-tempest
    gate:
      jobs: *jobs
    post:
      jobs:
        - k8s-containerized-driver-publish-images
