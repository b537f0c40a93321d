"""Spans, trees and decoders over plain arrays. Spans are half-open."""
