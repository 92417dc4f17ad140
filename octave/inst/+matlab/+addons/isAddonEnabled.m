% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} matlab.addons.isAddonEnabled (@var{name})
% Return whether @code{matlab.addons.installedAddons} lists this name or identifier.
% @seealso{matlab.addons.installedAddons}
% @end deftypefn

function tf = isAddonEnabled (name)
  addons = matlab.addons.installedAddons ();
  tf = any (strcmp ([addons.Name; addons.Identifier], name));
end
