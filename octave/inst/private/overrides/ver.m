% Lists the parallel toolbox too.
function outputs = ver (stock, count, varargin)
  toolbox = parhive.internal.toolbox_version (varargin{:});
  if (isempty (toolbox))
    outputs = [];
  elseif (count > 0 && isempty (varargin))
    outputs = {[stock(), toolbox]};
  elseif (count > 0)
    outputs = {toolbox};
  else
    if (isempty (varargin))
      stock ();
    end
    printf ("%s  Version %s  %s\n", toolbox.Name, toolbox.Version, toolbox.Release);
    outputs = {};
  end
end
