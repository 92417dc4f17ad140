% -*- texinfo -*-
% @deftypefn  {} {} diary (@var{job})
% @deftypefnx {} {} diary (@var{job}, @var{file})
% @deftypefnx {} {@var{text} =} diary (@var{job})
% Show what a job's tasks have printed so far, or append it to a file.
% @end deftypefn

function varargout = diary (job, file)
  text = __parhive__ ("diary", job);
  if nargin > 1
    [stream, cause] = fopen (file, "a");
    if stream < 0 || fputs (stream, text) < 0 || fclose (stream) < 0
      error ("parhive:diary:cannotWrite", "%s cannot be written: %s. Name another file.", file, cause);
    end
  elseif nargout == 0
    fputs (stdout, text);
  end
  varargout = repmat ({text}, 1, nargout);
end
