% -*- texinfo -*-
% @deftypefn  {} {[@var{tf}, @var{source}, @var{tag}] =} labProbe ()
% @deftypefnx {} {[@dots{}] =} labProbe (@var{source})
% @deftypefnx {} {[@dots{}] =} labProbe (@var{source}, @var{tag})
% Return whether @code{labReceive} would give a message at once, and which.  It never waits.
% @seealso{labReceive, spmdProbe}
% @end deftypefn

function varargout = labProbe (varargin)
  [varargout{1:max(nargout, 1)}] = __parhive__ ("labProbe", varargin{:});
end
