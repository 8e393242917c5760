"""BERT-EMD: train a small student on a teacher's predictions and layers."""
