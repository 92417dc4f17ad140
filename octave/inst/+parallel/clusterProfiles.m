% -*- texinfo -*-
% @deftypefn {} {[@var{names}, @var{default}] =} parallel.clusterProfiles ()
% The older name of @code{parallel.listProfiles}.
% @seealso{parallel.listProfiles}
% @end deftypefn

function varargout = clusterProfiles (varargin)
  [varargout{1:max(nargout, 1)}] = parallel.listProfiles (varargin{:});
end
