version: v2
modules:
  - path: crates
lint:
  use: [STANDARD]
  except:
    # A package is a crate, and its files are in that crate's folder.
    - PACKAGE_DIRECTORY_MATCH
    - PACKAGE_VERSION_SUFFIX
    # Stored formats give 0 a meaning.
    - ENUM_ZERO_VALUE_SUFFIX
