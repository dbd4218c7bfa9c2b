"""Files, frames and rows into a knowledge base."""
