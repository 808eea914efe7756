- name: Prepare for the unit tests
  hosts: all
  tasks:
    - name: Install the programs that the fragments call
      become: true
      ansible.builtin.package:
        name: [curl, jq, openssl]
