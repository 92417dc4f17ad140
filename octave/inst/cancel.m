% -*- texinfo -*-
% @deftypefn  {} {} cancel (@var{jobs})
% @deftypefnx {} {} cancel (@var{tasks})
% @deftypefnx {} {} cancel (@dots{}, @var{message})
% Stop jobs or tasks, and every process that they have started.
%
% They become finished.  A task that had finished keeps its result, and each other gets the error
% @qcode{"parhive:task:cancelled"}, with @var{message}.
% @seealso{recreate}
% @end deftypefn

function cancel (varargin)
  __parhive__ ("cancel", varargin{:});
end
