% -*- texinfo -*-
% @deftypefn {} {@var{addons} =} matlab.addons.installedAddons ()
% List the packages and the parallel toolbox, as @code{ver} does.
%
% Octave has no tables, so @var{addons} is a struct of the columns @code{Name}, @code{Version},
% @code{Enabled} and @code{Identifier}.
% @seealso{matlab.addons.isAddonEnabled, parhive.settings}
% @end deftypefn

function addons = installedAddons ()
  products = ver ();
  products(strcmp ({products.Name}, "Octave")) = [];
  names = {products.Name}';
  toolbox = parhive.internal.toolbox_version ();
  identifiers = strrep (names, toolbox.Name, "DM");
  addons = struct ("Name", {names}, "Version", {{products.Version}'}, "Enabled", true (size (names)), ...
                   "Identifier", {identifiers});
end
