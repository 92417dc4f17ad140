% -*- texinfo -*-
% @deftypefn  {} {@var{pool} =} parpool ()
% @deftypefnx {} {@var{pool} =} parpool (@var{size})
% @deftypefnx {} {@var{pool} =} parpool (@var{profile}, @var{size})
% @deftypefnx {} {@var{pool} =} parpool (@var{cluster}, @var{size})
% @deftypefnx {} {@var{pool} =} parpool (@dots{}, @var{option}, @var{value})
% Open the pool of workers that @code{parfor} loops run on.
%
% @var{size} is a number, text that spells one, or a range @code{[min, max]}.  By default there is a
% worker for each physical core that this process may use, as far as each gets 2 GB.
%
% @table @code
% @item IdleTimeout
% Minutes without a loop after which the pool closes; 30 by default, and @code{Inf} for never.
% @item AutoAddClientPath
% Whether workers follow the client's path; true by default.
% @item AdditionalPaths
% More folders for the workers' path.
% @item AttachedFiles
% Files and folders that workers must find.
% @item EnvironmentVariables
% Names that workers must see.  Workers on this machine see them all.
% @item SpmdEnabled
% Kept as a property of the pool.
% @end table
%
% Close the pool with @code{delete (@var{pool})}.
% @seealso{gcp, parcluster, pctRunOnAll}
% @end deftypefn

function pool = parpool (varargin)
  pool = __parhive__ ("parpool", varargin{:});
end
