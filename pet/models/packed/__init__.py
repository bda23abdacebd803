"""The packed forward pass, for the model families that have an adapter.

It uses the stock model's own parameters, but runs every matrix product on real tokens only (which
is also called unpadding), and the last layer only at the positions that are read.
"""
