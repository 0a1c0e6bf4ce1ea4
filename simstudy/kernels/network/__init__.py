"""A multilayer perceptron, trained by Adam."""
