"""Failures that a command expects, each explained in one line with its fix."""

from botocore import exceptions as aws

from forewarn.adapters import telemetry
from forewarn.domain import errors

EXPECTED = (
    errors.BadContent,
    errors.BadInput,
    errors.Conflict,
    errors.NotFound,
    errors.ProviderDown,
    errors.TryLater,
    errors.UnreadableItem,
    aws.BotoCoreError,
    aws.ClientError,
    OSError,
)
_NOT_SIGNED_IN = (
    aws.CredentialRetrievalError,
    aws.NoCredentialsError,
    aws.PartialCredentialsError,
    aws.ProfileNotFound,
    aws.SSOError,
    aws.TokenRetrievalError,
)
SIGN_IN = "sign in (`aws configure` or `aws sso login`), or pass --profile or --local"


def explain(error: Exception) -> str:
    """One line with the cause and the fix."""
    if isinstance(error, aws.ClientError):
        code = error.response["Error"].get("Code", "")
        text = error.response["Error"].get("Message", code)
        if "AccessDenied" in code or "Authoriz" in code:
            return f"AWS refused {error.operation_name}; allow it in IAM, or pass --profile: {text}"
        if "Token" in code or code in ("UnrecognizedClientException", "SignatureDoesNotMatch"):
            return f"AWS does not accept these credentials ({code}); {SIGN_IN}"
        return f"{telemetry.describe(error)}: {text}"
    if isinstance(error, aws.NoRegionError):
        return "no AWS region is set; pass --region, or --local for the local stack"
    if isinstance(error, _NOT_SIGNED_IN):
        return f"{error}; {SIGN_IN}"
    if isinstance(error, aws.ConnectionError):
        return f"{error}; check the network and --region"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
