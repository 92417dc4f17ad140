% -*- texinfo -*-
% @deftypefn {} {} parallel.exportProfile (@var{name}, @var{file})
% Write a profile to a file that others can import.
%
% It holds no token of a job manager.  What looks like a password is left out, with a warning.
% @seealso{parallel.importProfile}
% @end deftypefn

function exportProfile (varargin)
  __parhive__ ("exportProfile", varargin{:});
end
