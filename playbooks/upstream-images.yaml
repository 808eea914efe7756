- name: Boot the default images in the lab
  hosts: all
  become: true
  tasks:
    - name: Load the kernel modules that the lab and its nodes use
      ansible.builtin.command: modprobe --all br_netfilter nf_conntrack nf_tables overlay veth vxlan

    - name: Run the demo
      block:
        - name: Make a cluster
          ansible.builtin.command:
            argv:
              - "{{ ansible_user_dir }}/{{ zuul.project.src_dir }}/tools/demo"
              - "--upstream-images={{ k8s_containerized_image_prefix | default('') }}"
      always:
        # The base job collects zuul-output.
        - name: Keep the lab's logs
          ansible.builtin.copy:
            remote_src: true
            src: /var/cache/k8s-containerized-lab/logs/
            dest: "{{ ansible_user_dir }}/zuul-output/logs/lab/"
            owner: "{{ ansible_user }}"
            mode: preserve
