"""A product with its targets, and the answer: does it meet them, and what should change?"""
