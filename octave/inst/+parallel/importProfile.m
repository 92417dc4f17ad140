% -*- texinfo -*-
% @deftypefn {} {@var{name} =} parallel.importProfile (@var{file})
% Check a profile's file, and copy it to your own profiles.
%
% It gets the file's name, with @qcode{"_Import"} added if that is taken.  A profile is a TOML file
% with a @code{Type} and that cluster's properties:
%
% @example
% Type = "Slurm"
% SubmitArguments = "--partition=short"
% @end example
% @seealso{parallel.exportProfile, parallel.cluster.Slurm}
% @end deftypefn

function name = importProfile (varargin)
  name = __parhive__ ("importProfile", varargin{:});
end
