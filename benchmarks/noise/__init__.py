"""How often each analysis claims a finding on pure noise, and how often its intervals cover the truth."""
