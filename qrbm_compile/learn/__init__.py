"""Training: the classifier, its gradients, and Boltzmann machines."""
