- name: Prepare to build the container images
  hosts: all
  roles:
    - ensure-pip
  tasks:
    - name: Install curl and skopeo
      become: true
      ansible.builtin.package:
        name: [curl, skopeo]

    - name: Install the driver
      ansible.builtin.pip:
        name: "{{ ansible_user_dir }}/{{ zuul.project.src_dir }}"
        virtualenv: "{{ ansible_user_dir }}/driver"
        virtualenv_command: "{{ ensure_pip_virtualenv_command }}"
