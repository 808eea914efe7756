# shellcheck shell=bash
# devstack sources this once for each phase, after Heat's and Magnum's plugins.

K8S_CONTAINERIZED_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=devstack/lib/k8s-containerized
source "$K8S_CONTAINERIZED_DIR/devstack/lib/k8s-containerized"
# shellcheck source=devstack/lib/registry
source "$K8S_CONTAINERIZED_DIR/devstack/lib/registry"

if is_service_enabled magnum-api magnum-cond; then
    case "$1 ${2-}" in
        "stack pre-install")
            k8s_containerized_check_settings
            k8s_registry_install
            ;;
        "stack install")
            echo_summary "Installing k8s-containerized-driver"
            k8s_containerized_install
            ;;
        "stack post-config")
            k8s_containerized_configure
            ;;
        "stack extra")
            echo_summary "Preparing the images of k8s-containerized-driver"
            k8s_containerized_mark_image
            k8s_registry_start
            ;;
        "stack test-config")
            k8s_containerized_configure_tempest
            k8s_containerized_check_cloud
            ;;
        "unstack "*)
            k8s_registry_stop
            ;;
        "clean "*)
            k8s_registry_clean
            ;;
    esac
fi
