"""Every failure that hushmeter expects. A message names the cause and the cure, never a secret."""


class HushmeterError(Exception):
    """Base of all hushmeter errors."""


class FormatError(HushmeterError):
    """Bytes are truncated, damaged, of another kind, or of a newer format."""


class WrongKeyError(HushmeterError):
    """Something made under one master key met another."""


class RangeError(HushmeterError):
    """A value, or the bound of a result, is outside what can be represented."""


class DegreeError(HushmeterError):
    """A computation needs a product that its evaluator or key does not have."""


class LabelReuseError(HushmeterError):
    """A label would encrypt a second value."""


class InconsistentError(HushmeterError):
    """A decrypted value lies outside its bound: a key, label or ciphertext is wrong."""


class InputError(HushmeterError):
    """A file, name or option cannot be used as given."""


class QueryError(HushmeterError):
    """A query is malformed, or asks for something that cannot be computed."""


class PolicyError(HushmeterError):
    """The disclosure policy, or the caller's role, forbids a request."""


class UnavailableError(HushmeterError):
    """A server or a program that is needed is missing or does not answer."""
