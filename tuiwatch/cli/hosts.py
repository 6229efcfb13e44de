def remote_target(arguments, target): return None
