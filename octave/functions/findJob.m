% -*- texinfo -*-
% @deftypefn  {} {@var{jobs} =} findJob (@var{cluster})
% @deftypefnx {} {[@var{pending}, @var{queued}, @var{running}, @var{finished}] =} findJob (@var{cluster})
% @deftypefnx {} {@dots{} =} findJob (@var{cluster}, @var{name}, @var{value}, @dots{})
% @deftypefnx {} {@dots{} =} findJob (@var{cluster}, @var{test})
% Return a cluster's jobs, oldest first: all, those with the given properties, or those for which the
% function @var{test} is true.
%
% With several outputs they are split by state.  Queued jobs are then in the order in which they will
% start, and failed ones count as finished.  This Octave's open pool is a job too, of the type @qcode{"pool"}.
% @seealso{findTask, parcluster}
% @end deftypefn

function varargout = findJob (varargin)
  varargout = parhive.internal.find_objects ("findJob", nargout, varargin{:});
end
