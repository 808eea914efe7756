- name: Build the container images
  hosts: all
  tasks:
    # The base job collects zuul-output.
    - name: Write the tarballs
      ansible.builtin.command:
        argv:
          - "{{ ansible_user_dir }}/{{ zuul.project.src_dir }}/devstack/make-tarballs"
          - "{{ ansible_user_dir }}/zuul-output/artifacts/images"
          - "{{ k8s_containerized_kube_tag | default('') }}"
      environment:
        PATH: "{{ ansible_user_dir }}/driver/bin:{{ ansible_env.PATH }}"

    # Only a change's artifacts go beside its logs.
    - name: Link to them from the build's page
      when: zuul.change is defined
      zuul_return:
        data:
          zuul:
            artifacts:
              - name: Container images
                url: artifacts/images/
