# The parents are those of OpenDev's OpenStack tenant.

- job:
    name: k8s-containerized-driver-tox
    parent: tox
    abstract: true
    description: Runs one of the project's tox environments.
    nodeset: ubuntu-noble
    pre-run: playbooks/tox-pre.yaml

- job:
    name: k8s-containerized-driver-unit
    parent: k8s-containerized-driver-tox
    description: Runs the unit tests.
    vars:
      tox_envlist: py3

- job:
    name: k8s-containerized-driver-pep8
    parent: k8s-containerized-driver-tox
    description: Runs the linters.
    vars:
      tox_envlist: pep8

- job:
    name: k8s-containerized-driver-docs
    parent: k8s-containerized-driver-tox
    description: Builds the manual.
    vars:
      tox_envlist: docs

- job:
    name: k8s-containerized-driver-images
    description: |
      Builds the container images, and keeps them as tarballs beside the logs.

      .. zuul:jobvar:: k8s_containerized_kube_tag

         The Kubernetes release. By default, the driver's own default.
    nodeset: ubuntu-noble
    pre-run: playbooks/images-pre.yaml
    run: playbooks/images.yaml

- job:
    name: k8s-containerized-driver-publish-images
    parent: publish-openstack-artifacts
    description: Builds the container images, and publishes them as tarballs.
    pre-run: playbooks/images-pre.yaml
    run: playbooks/images.yaml
    post-run: playbooks/publish-images-post.yaml

- job:
    name: k8s-containerized-driver-upstream-images
    description: |
      Mirrors the default container images into the lab, and makes a cluster of them.

      .. zuul:jobvar:: k8s_containerized_image_prefix

         A registry that has them. By default, they come from their public registries.
    nodeset: ubuntu-noble
    timeout: 3600
    run: playbooks/upstream-images.yaml

- job:
    name: k8s-containerized-driver-tempest
    parent: magnum-tempest-plugin-tests-cluster-base
    description: |
      Builds the container images, serves them from the devstack host, and runs
      magnum-tempest-plugin's cluster tests with them.
    timeout: 10800
    required-projects:
      - openstack/heat
    vars:
      # One alone, since the plugin deletes the class's user after its first test.
      tempest_test_regex: ^magnum_tempest_plugin\..*\.test_cluster\..*create_list_sign_delete
      # The host has the memory for one cluster at a time.
      tempest_concurrency: 1
      devstack_plugins:
        heat: https://opendev.org/openstack/heat
        k8s-containerized-driver: "https://{{ zuul.project.canonical_name }}"
