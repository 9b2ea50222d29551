"""Fine-tuning BERT-base (random weights) in mixed precision. No part of tuning has used this."""

import torch
from transformers import BertConfig, BertForSequenceClassification

BATCH, LENGTH, STEPS = 16, 256, 10

torch.manual_seed(0)
config = BertConfig()
with torch.device("cuda"):
    model = BertForSequenceClassification(config).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5)
for step in range(STEPS):
    tokens = torch.randint(config.vocab_size, (BATCH, LENGTH), device="cuda")
    labels = torch.randint(2, (BATCH,), device="cuda")
    with torch.autocast("cuda", torch.float16):
        loss = model(tokens, labels=labels).loss
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.3f}")
