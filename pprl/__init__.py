"""Privacy-preserving record linkage.

The public interface is the four commands, their file formats and the gRPC contract. Every module below this
package is internal and may change in any release.
"""

__all__: list[str] = []
