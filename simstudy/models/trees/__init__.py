"""Single trees, forests and boosting, all on the engine in `simstudy.kernels.trees`."""
