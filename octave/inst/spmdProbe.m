% -*- texinfo -*-
% @deftypefn  {} {[@var{tf}, @var{source}, @var{tag}] =} spmdProbe ()
% @deftypefnx {} {[@dots{}] =} spmdProbe (@var{source})
% @deftypefnx {} {[@dots{}] =} spmdProbe (@var{source}, @var{tag})
% The newer name of @code{labProbe}.
% @seealso{labProbe}
% @end deftypefn

function varargout = spmdProbe (varargin)
  [varargout{1:max(nargout, 1)}] = __parhive__ ("labProbe", varargin{:});
end
