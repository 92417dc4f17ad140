% Calling `code` must raise an error with this identifier and a message that matches.
function error_of (code, identifier, pattern)
  failure = [];
  try
    code ();
  catch caught
    failure = caught;
  end
  assert (~isempty (failure), "%s has raised no error", func2str (code));
  assert (strcmp (failure.identifier, identifier) && ~isempty (regexp (failure.message, pattern, "once")), ...
          "another error, %s: %s", failure.identifier, failure.message);
end
