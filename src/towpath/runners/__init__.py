"""Where jobs run. The local runner starts each as a detached process on this machine."""
