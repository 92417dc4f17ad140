% -*- texinfo -*-
% @deftypefn  {} {} cancel (@var{jobs})
% @deftypefnx {} {} cancel (@var{tasks})
% @deftypefnx {} {} cancel (@dots{}, @var{message})
% @deftypefnx {} {} cancel (@var{futures})
% Stop jobs or tasks, and every process that they have started.
%
% They become finished.  A task that had finished keeps its result, and each other gets the error
% @qcode{"parhive:task:cancelled"}, with @var{message}.
%
% A future gets the error @qcode{"parhive:future:cancelled"}.  If it is running it is interrupted, and
% if it ignores that for half a second, its worker is killed and replaced.
% @seealso{recreate}
% @end deftypefn

function cancel (varargin)
  __parhive__ ("cancel", varargin{:});
end
