import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The test models are tiny, and more threads only wait for each other.
torch.set_num_threads(1)
