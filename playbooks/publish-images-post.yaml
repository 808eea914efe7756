# The parent job uploads the executor's artifacts before the base job has fetched any.
- name: Bring the tarballs to the executor
  hosts: all
  roles:
    - fetch-output
