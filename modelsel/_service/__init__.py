"""The derivative service: training, and every derivative that a strategy can ask for."""
