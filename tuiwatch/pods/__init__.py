"""Runs jobs on rented machines (pods), and makes sure that no pod is left billing.

Start with `lifecycle`, which takes a pod from creation to deletion. `rental` talks to the
provider's API, `agent_client` talks to the pod over SSH, and `standalone` runs on the pod.
"""
