% Leaves the functions in fixtures/code/stateful as a new Octave has them.
function forget_state ()
  clear -global
  clear gain toolbox mode_of ticket cached not_cached parsed remember first_call looked_up set_up
  for name = fieldnames (getappdata (0))'
    rmappdata (0, name{1});
  end
  set (0, "userdata", []);
  evalin ("base", "clear in_base");
  cellfun (@unsetenv, {"KIT_MODE", "KIT_HOME", "KIT_COUNT"});
end
