% -*- texinfo -*-
% @deftypefn  {} {[@var{part}, @var{rest}] =} partition (@var{pool}, "Workers", @var{workers})
% @deftypefnx {} {[@var{part}, @var{rest}] =} partition (@var{pool}, "MaxNumWorkersPerHost", @var{n})
% Return a pool of some of @var{pool}'s workers, and one of the others.  @var{workers} are elements of
% @code{@var{pool}.Workers}.
%
% Work that is given such a pool runs only on its workers, as in @code{parfeval (@var{part}, @dots{})},
% @code{parfor (i = 1:n, @var{part})} or @code{spmd (@var{part})}.  One with no workers is empty.  Deleting
% any part closes the whole pool.
% @seealso{parpool}
% @end deftypefn

function [part, rest] = partition (varargin)
  [part, rest] = __parhive__ ("partition", varargin{:});
end
