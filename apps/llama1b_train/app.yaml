# Five training steps of a model of Llama 3.2 1B's shape: large products and an optimiser.
command: python llama1b_train.py
