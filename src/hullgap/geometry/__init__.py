"""Norms and their duals, planes, and convex sets with their support functionals."""

from hullgap.geometry.norms import Norm
from hullgap.geometry.planes import Hyperplane
from hullgap.geometry.sets import Ball, ConvexSet, Ellipsoid, Hull, Point

__all__ = ["Ball", "ConvexSet", "Ellipsoid", "Hull", "Hyperplane", "Norm", "Point"]
