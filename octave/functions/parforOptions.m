% -*- texinfo -*-
% @deftypefn  {} {@var{options} =} parforOptions (@var{pool}, @var{name}, @var{value}, @dots{})
% @deftypefnx {} {@var{options} =} parforOptions (@var{cluster}, @var{name}, @var{value}, @dots{})
% Say where and how @code{parfor (i = a:b, @var{options})} runs.
%
% With a cluster, each loop opens a pool there and closes it.  It then also takes @code{AttachedFiles},
% @code{AdditionalPaths}, @code{AutoAddClientPath} and @code{AutoAttachFiles}.
%
% @table @code
% @item Seed
% Each iteration's random numbers depend only on this and on the loop variable.
% @item MaxNumWorkers
% The most workers to use.
% @item RangePartitionMethod
% @qcode{"auto"}; @qcode{"fixed"}, for chunks of @code{SubrangeSize} iterations; or a function of the numbers
% of iterations and of workers, which returns the chunks' sizes.
% @end table
% @seealso{parpool, RandStream}
% @end deftypefn

function options = parforOptions (varargin)
  options = __parhive__ ("parforOptions", varargin{:});
end
