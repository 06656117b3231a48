"""The steps that commands share: opening, stripping, placing, staging and trying an entry."""
